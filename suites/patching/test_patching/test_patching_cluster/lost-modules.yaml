description: >-
  Gives the modules that one node has lost. A module that is not loaded may only be unused so far, so it is lost if it
  cannot be loaded, or if the node cannot do without it.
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
        sudo modprobe "$module" >&2 || echo "$module"
      done
    capture:
      unloadable: stdout | lines
results:
  lost: >-
    (missing | select("in", mandatory_modules) | list + unloadable | flatten | difference(lazy_modules))
    | unique | list
