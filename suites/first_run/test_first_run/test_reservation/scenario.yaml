description: Seats are reserved in a placement group, and given back, with no instance launched.
requires: target == "aws" and reserved
estimate: 1m
# The second cell has the reservation shrink.
variants:
  seats: [2, 1]
peak_instances: "{{ seats }}"
steps:
  - name: the cell has its group
    expect: capacity_reservation_framework_placement_group is string
  - name: spare seats are given back after half a minute
    run: sleep 40
