description: Takes away, or gives back, the capacity for the cell's instance type.
parameters:
  available:
steps:
  - name: EC2 {{ "has" if available else "lacks" }} capacity
    if: target_has.fault_injection
    steps:
      - {if: available, capacity: {instance_type: "{{ instance }}", available: true}}
      - {if: not available, capacity: {instance_type: "{{ instance }}", available: false}}
  # AWS cannot be told to run short, so the node package's hook for tests refuses in its place.
  - name: the daemons' launches {{ "succeed" if available else "are refused" }}
    if: not target_has.fault_injection
    env: {AVAILABLE: "{{ available | tojson }}"}
    run: |
      plugin=$(sudo find /opt/parallelcluster/pyenv/versions -type d -path '*/node_virtualenv/*' -name slurm_plugin -print -quit)
      if $AVAILABLE; then
        sudo rm "$plugin/overrides.py"
      else
        sudo install --mode=644 overrides.py "$plugin/"
      fi
