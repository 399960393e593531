description: Labels only. Each cluster gets a network of its own.
parameters: [AvailabilityZoneId, Index, VpcId, PublicRouteTableId, PrivateRouteTableId]
outputs:
  PublicSubnetId: subnet-{{ id }}0
  PrivateSubnetId: subnet-{{ id }}1
