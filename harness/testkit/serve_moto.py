"""moto's server, with empty lists of the two things that it does not know and that a search by tags asks for."""

import importlib

responses = importlib.import_module("moto.core.responses")
ec2 = importlib.import_module("moto.ec2.responses").EC2Response
ec2.describe_placement_groups = lambda _: responses.ActionResult({"PlacementGroups": []})
ec2.describe_capacity_reservations = lambda _: responses.ActionResult({"CapacityReservations": []})
importlib.import_module("moto.server").main()
