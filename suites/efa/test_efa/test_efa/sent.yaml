description: Gives the number of messages that LNet sent over one type of network, summed over its devices.
parameters:
  net:
  before: # the output of `lnetctl net show -v`
  after:
steps:
  - capture: {counts: "[]"}
  - for_each: "[before, after]"
    capture:
      nets: (item | from_yaml).net | selectattr("net type", "==", net) | list
      counts: counts + [nets | map(attribute="local NI(s)") | flatten | map(attribute="statistics.send_count") | sum]
results:
  messages: counts[1] - counts[0]
