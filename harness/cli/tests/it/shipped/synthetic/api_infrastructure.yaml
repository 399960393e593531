# SYNTHETIC: invented, and never recorded from AWS.
# Their source: aws-parallelcluster's api/infrastructure, and the AWS CLI's reference for Lambda and API Gateway.
test: pcluster_api/test_api_infrastructure.py::test_api_infrastructure_with_default_parameters
cell: {regions: eu-west-1}
facts:
  settings: "{}"
  function_version: '"3.16.1"'
  api_id: '"abc123"'
  endpoint: '"REGIONAL"'
  traced: "true"
replies:
  - to: aws lambda get-function
    json: |
      - {{ dict({"FunctionName": "api-function", "Timeout": 30, "MemorySize": 2048, "Layers": [1]}, **settings) | tojson }}
      - parallelcluster:version: {{ function_version }}
        parallelcluster:resource: api
        aws:cloudformation:stack-id: arn
  - to: describe-stack-resources
    text: "ParallelClusterFunction=api-function\nApiGatewayApiWithoutCustomDomain={{ api_id }}\n"
  - {to: get-rest-api, json: "{endpointConfiguration: {types: [{{ endpoint }}]} }"}
  - {to: get-stage, json: "{tracingEnabled: {{ traced | tojson }}, tags: {'parallelcluster:version': 3.16.1} }"}
cases:
  - name: healthy
    facts: {settings: '{"TracingConfig": {"Mode": "Active"} }'}
    calls: [https://eu-west-1-aws-parallelcluster.s3.eu-west-1.amazonaws.com/parallelcluster/3.16.1/api/parallelcluster-api.yaml]
  - name: healthy where tracing is not reported
  - name: the stack does not deploy
    replies: [{to: parallelcluster-api.yaml, code: 1, json: "{reason: Transform failed}"}]
    fails: {saying: Transform failed}
  - name: the time-out differs
    facts: {settings: '{"Timeout": 3}'}
    fails: {step: &function the function is as the template says, saying: Timeout == 30}
  - name: the memory differs
    facts: {settings: '{"MemorySize": 128}'}
    fails: {step: *function, saying: MemorySize == 2048}
  - name: there is no layer
    facts: {settings: '{"Layers": []}'}
    fails: {step: *function, saying: Layers | length}
  - name: the function is not traced
    facts: {settings: '{"TracingConfig": {"Mode": "PassThrough"} }'}
    fails: {step: *function, saying: PassThrough}
  - name: the function is of another version
    facts: {function_version: '"3.15.0"'}
    fails: {step: *function, saying: 3.15.0}
  - name: the output names another function
    facts: {settings: '{"FunctionName": "other"}'}
    fails: {step: the outputs name the stack's function and API, saying: other}
  - name: the URL is of another API
    facts: {api_id: '"xyz789"'}
    fails: {step: the outputs name the stack's function and API, saying: xyz789}
  - name: the API is not regional
    facts: {endpoint: '"EDGE"'}
    fails: {step: the API is regional, saying: EDGE}
  - name: the stage is not traced
    facts: {traced: "false"}
    fails: {step: its stage is traced and tagged, saying: tracingEnabled}
  - name: everyone is refused
    replies: [{to: GET https, code: 403, json: "{}"}]
    fails: {step: the user role may list clusters, saying: "403"}
  - name: the caller is admitted
    replies: [{to: GET https, if: env.signer == "caller", json: "{}"}]
    fails: {step: the caller may not, saying: "200"}
  - name: anyone is admitted
    replies: [{to: GET https, if: env.signer == "nobody", json: "{}"}]
    fails: {step: nor may an unsigned request, saying: "200"}
  - name: the stack does not delete
    replies: [{to: remove stack, code: 1, json: "{status: DELETE_FAILED}"}]
    fails: {step: the stack deletes, saying: DELETE_FAILED}
