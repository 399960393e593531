"""A CDK app with two assets: a function's code, and the template of the nested stack that holds the function."""
# mypy: disable-error-code="import-not-found"

import aws_cdk as cdk
from aws_cdk import aws_lambda

# The CDK's command sets this context by itself. It notes in the template where each asset is.
app = cdk.App(outdir="cdk.out", context={"aws:cdk:enable-asset-metadata": True})
stack = cdk.Stack(app, "Greeter")
function = aws_lambda.Function(
    cdk.NestedStack(stack, "Functions"),
    "Greet",
    runtime=aws_lambda.Runtime.PYTHON_3_13,
    handler="greet.handle",
    code=aws_lambda.Code.from_asset("code"),
)
cdk.CfnOutput(stack, "Function", value=function.function_name)
app.synth()
