description: Gives the size of the root volume of a queue's one instance.
parameters:
  queue:
steps:
  # clustermgtd may launch a static node twice, and ends the spare instance only some minutes later.
  - use: instances.yaml
    with:
      tagged: {queue-name: "{{ queue }}"}
    capture:
      found: result.instances | first
      root: found.BlockDeviceMappings | selectattr("DeviceName", "==", found.RootDeviceName) | first
    expect: result.instances | length == 1
    eventually: {within: 10m, every: 2s}
  - name: describe its volume
    node: runner
    env: {VOLUME: "{{ root.Ebs.VolumeId }}"}
    run: aws ec2 describe-volumes --volume-ids "$VOLUME" --query 'Volumes[0].Size' --output json
    capture: {size: stdout | from_json}
results:
  gib: size
