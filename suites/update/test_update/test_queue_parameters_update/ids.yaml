description: Gives the ids of each queue's instances. A node's name outlives a replacement, and its id does not.
steps:
  - {list_nodes: queue1, capture: {first: result}}
  - {list_nodes: queue2, capture: {second: result}}
results:
  queue1: first | map(attribute="id") | sort
  queue2: second | map(attribute="id") | sort
