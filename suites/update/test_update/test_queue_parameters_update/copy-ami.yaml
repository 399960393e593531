description: Copies the AMI of the cluster's head node. The copy and its snapshots are removed with the cell.
steps:
  - use: instances.yaml
    with:
      tagged: {node-type: HeadNode}
    capture: {original: result.images | first}
  - name: start the copy
    node: runner
    env:
      NAME: "{{ unique }}"
      SOURCE: "{{ original }}"
      REGION: "{{ region }}"
      TAGS: "[{Key=Name,Value={{ unique }}}{% for key, value in tags | items %},{Key={{ key }},Value={{ value }}}{% endfor %}]"
    run: |
      aws ec2 copy-image --name "$NAME" --client-token "$NAME" --source-image-id "$SOURCE" --source-region "$REGION" \
        --tag-specifications "ResourceType=image,Tags=$TAGS" "ResourceType=snapshot,Tags=$TAGS" \
        --query ImageId --output text
    capture: {ami: stdout | trim}
    undo: |
      amis=$(aws ec2 describe-images --owners self --filters "Name=name,Values=$NAME" --query 'Images[].ImageId' --output text)
      for ami in $amis; do
        # A copy in progress may not have its snapshots yet.
        aws ec2 wait image-available --image-ids "$ami" || true
        aws ec2 deregister-image --image-id "$ami"
      done
      # By their tag, so that a second try finds them when the image is gone.
      snapshots=$(aws ec2 describe-snapshots --owner-ids self --filters "Name=tag:Name,Values=$NAME" \
        --query 'Snapshots[].SnapshotId' --output text)
      for snapshot in $snapshots; do
        aws ec2 delete-snapshot --snapshot-id "$snapshot"
      done
  - name: the copy becomes available
    node: runner
    env: {AMI: "{{ ami }}"}
    run: aws ec2 describe-images --image-ids "$AMI" --query 'Images[0].State' --output text
    expect: stdout | trim == "available"
    eventually: {within: 20m, every: 20s}
results:
  source: original
  copy: ami
