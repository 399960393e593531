description: Logs the stack events of a cluster made through the API, which the run does not do for it.
steps:
  - use: call.yaml
    with: {path: "/{{ unique }}/stackevents", statuses: [200, 404]}
