description: Requires that the node package's programs on the head node have logged no error and no exception.
steps:
  - name: the daemons logged no error
    node: head
    run: sudo find /var/log/parallelcluster '(' -name clustermgtd -or -name 'slurm_*.log' ')' -exec cat '{}' +
    expect:
      - '"Managing cluster" in stdout'
      - stdout | find_all(".*(?:- ERROR -|- CRITICAL -|Traceback).*") == []
