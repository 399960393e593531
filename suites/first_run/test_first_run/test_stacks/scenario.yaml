description: Stacks are created, updated and deleted, a failure is explained, and a file is served from the bucket.
requires: target_has.aws_api
estimate: 3m
files:
  greeting: greeting.txt
stacks:
  large:
    template: large.yaml.jinja2
    parameters: {Value: one}
  refused:
    if: target == "aws"
    template: refused.yaml.jinja2
    expect_failure: Misspelt
steps:
  - name: the stack has its output
    expect: stacks.large.Value == "one"
  - update_stack: {name: large, parameters: {Value: two}}
    expect: stacks.large.Value == "two"
  - name: the file's URL works
    http: {url: "{{ files.greeting.https }}"}
    expect: result.body | trim == "hello"
  - delete_stack: large
