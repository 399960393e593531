description: Gives the names of one node's loaded kernel modules.
steps:
  - name: list the modules
    run: cut -d ' ' -f 1 /proc/modules
    capture:
      names: stdout | lines
    expect: names != []
results:
  loaded: names | flatten
