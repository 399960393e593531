description: Labels only. Each cluster gets a network of its own.
defaults: {NatZoneId: ""}
outputs:
  VpcId: vpc-{{ id }}
  VpcCidr: 10.0.0.0/16
  PublicRouteTableId: rtb-{{ id }}0
  PrivateRouteTableId: rtb-{{ id }}1
