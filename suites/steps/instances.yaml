description: Gives the cluster's pending and running instances, as EC2 describes them.
parameters:
  tagged: {} # tags that they must have, without the prefix `parallelcluster:`
steps:
  - name: describe the instances
    node: runner
    env:
      FILTERS: >-
        Name=instance-state-name,Values=pending,running
        Name=tag:parallelcluster:cluster-name,Values={{ cluster.clusterName }}
        {% for key, value in tagged | items %}Name=tag:parallelcluster:{{ key }},Values={{ value }} {% endfor %}
    run: |
      read -ra words <<< "$FILTERS"
      aws ec2 describe-instances --filters "${words[@]}" --query 'Reservations[].Instances[]' --output json
    capture:
      found: stdout | from_json
results:
  instances: found
  images: found | map(attribute="ImageId") | list
