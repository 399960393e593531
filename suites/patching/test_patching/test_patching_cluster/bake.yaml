description: Builds a patched copy of the AMI that the cluster's template names.
steps:
  - name: prepare the build
    node: runner
    steps:
      - name: read the AMI from the cluster's template
        env: {STACK: "{{ cluster.cloudformationStackArn }}"}
        run: aws cloudformation get-template --stack-name "$STACK" --query TemplateBody --output json
        capture:
          # The CLI parses a template in JSON, and leaves one in YAML as text.
          body: stdout | from_json
          template: body | from_yaml if body is string else body
          parent: template.Resources.HeadNodeLaunchTemplate.Properties.LaunchTemplateData.ImageId
      - name: stage the script
        env:
          FLAVOUR: "{{ flavour }}"
          URL: s3://{{ bucket.name }}/{{ bucket.prefix | trim("/") }}/patch.sh
        # A component gets no arguments, so the script sets its own.
        run: |
          sed "1a set -- $FLAVOUR" patch.sh | aws s3 cp - "$URL"
          echo "$URL"
        capture: {script: stdout | trim}
      - name: find a security group for the builder
        env: {VPC: "{{ network.vpc_id }}"}
        run: |
          aws ec2 describe-security-groups --filters "Name=vpc-id,Values=$VPC" Name=group-name,Values=default \
            --query 'SecurityGroups[0].GroupId' --output text
        capture: {security_group: stdout | trim}
  - render:
      template: image.config.yaml
      vars: {parent: "{{ parent }}", script: "{{ script }}", security_group: "{{ security_group }}"}
    capture: {config: result}
  - use: build-image.yaml
    with: {config: "{{ config }}", within: 2h}
    capture: {built: result.ami}
results:
  ami: built
