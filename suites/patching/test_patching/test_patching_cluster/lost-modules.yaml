description: >-
  Gives the modules that one node has lost. A module that is not loaded may only be unused so far, and the new kernel may
  no longer have it. So it is lost if it is there and cannot be loaded, or if the node cannot do without it.
parameters:
  had:
steps:
  - use: modules.yaml
    capture:
      missing: had | difference(result.loaded)
  - name: load the missing modules
    env:
      MODULES: "{{ missing | join(' ') }}"
    run: |
      for module in $MODULES; do
        if sudo modinfo "$module" >/dev/null; then sudo modprobe "$module" >&2 || echo "$module"; fi
      done
    capture:
      unloadable: stdout | lines
results:
  lost: >-
    (missing | select("in", mandatory_modules) | list + unloadable | flatten)
    | unique | list
