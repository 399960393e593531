description: The API's stack deploys with its defaults, admits only its user role, and deletes.
requires: target_has.internet
estimate: 10m
timeout: 1h
vars:
  version: '{{ (test_config or {}).get("version", "3.16.1") }}'
  domain: '{{ "amazonaws.com.cn" if partition == "aws-cn" else "amazonaws.com" }}'
stacks:
  api:
    template: >-
      https://{{ region }}-aws-parallelcluster.s3.{{ region }}.{{ domain }}/parallelcluster/{{ version }}/api/parallelcluster-api.yaml
steps:
  - name: the function is as the template says
    env: {FUNCTION: "{{ stacks.api.ParallelClusterLambdaArn }}"}
    run: aws lambda get-function --function-name "$FUNCTION" --query '[Configuration, Tags]' --output json
    capture:
      function: stdout | from_json | first
      function_tags: stdout | from_json | last
    expect:
      - function.Timeout == 30
      - function.MemorySize == 2048
      - function.Layers | length == 1
      - function.TracingConfig is not defined or function.TracingConfig.Mode == "Active"
      - function_tags["parallelcluster:version"] == version
      - function_tags["parallelcluster:resource"] == "api"
  - name: the outputs name the stack's function and API
    env: {STACK: "{{ function_tags['aws:cloudformation:stack-id'] }}"}
    run: |
      aws cloudformation describe-stack-resources --stack-name "$STACK" \
        --query "StackResources[].[join('=', [LogicalResourceId, PhysicalResourceId])]" --output text
    capture:
      resources: stdout | fields
      api_id: resources.ApiGatewayApiWithoutCustomDomain
    expect:
      - resources.ParallelClusterFunction == function.FunctionName
      - stacks.api.ParallelClusterApiInvokeUrl == "https://" ~ api_id ~ ".execute-api." ~ region ~ "." ~ domain ~ "/prod"
  - name: the API is as the template says
    env: {API: "{{ api_id }}"}
    steps:
      - name: the API is regional
        run: aws apigateway get-rest-api --rest-api-id "$API" --output json
        expect: (stdout | from_json).endpointConfiguration.types == ["REGIONAL"]
      - name: its stage is traced and tagged
        run: aws apigateway get-stage --rest-api-id "$API" --stage-name prod --output json
        expect:
          - (stdout | from_json).tracingEnabled
          - (stdout | from_json).tags["parallelcluster:version"] == version
  # First, since a 403 proves nothing of an API that refuses everyone. A new role takes a moment to be usable.
  - name: the user role may list clusters
    use: api/call.yaml
    with: {statuses: [200]}
    eventually: {within: 2m, every: 10s}
  - name: the caller may not
    http:
      url: "{{ stacks.api.ParallelClusterApiInvokeUrl }}/v3/clusters"
      sign: {service: execute-api}
    timeout: 30s
    expect: result.status == 403
  - name: nor may an unsigned request
    http:
      url: "{{ stacks.api.ParallelClusterApiInvokeUrl }}/v3/clusters"
    timeout: 30s
    expect: result.status == 403
  - name: the stack deletes
    delete_stack: api
