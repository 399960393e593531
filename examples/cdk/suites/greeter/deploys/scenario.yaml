description: What the CDK app synthesizes deploys, with its assets.
stacks:
  greeter:
    template: cdk.out/Greeter.template.json
    placeholders: ["AWS::Lambda::Function"]
steps:
  - name: synthesize
    run: python3 app.py
  - create_stack: greeter
  - name: the nested stack has the function
    expect: '"AWS::Lambda::Function" in stack_info.greeter.resources.values() | map(attribute="type") | list'
  - name: the function answers
    if: target == "aws"
    env: {FUNCTION: "{{ stacks.greeter.Function }}"}
    run: |
      echo '{"name": "world"}' > event.json
      aws lambda invoke --function-name "$FUNCTION" --payload fileb://event.json answer.json >&2
      cat answer.json
    expect: stdout | from_json == "Hello, world"
