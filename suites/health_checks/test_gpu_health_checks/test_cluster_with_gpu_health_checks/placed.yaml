description: Requires that every GPU node is in the cell's zone, on its OS's platform, and in the reservation if there is one.
parameters:
  count:
steps:
  - name: every GPU node is where capacity was reserved
    use: instances.yaml
    capture:
      gpu_nodes: result.instances | selectattr("InstanceType", "==", instance) | list
      platform: '"Red Hat Enterprise Linux" if "rhel" in os else "Linux/UNIX"'
    expect:
      - gpu_nodes | map(attribute="Placement.AvailabilityZone") | list == [availability_zone] * count
      - gpu_nodes | map(attribute="PlatformDetails") | list == [platform] * count
      - not reserved or gpu_nodes | selectattr("CapacityReservationId", "defined") | list | length == count
