description: Two commands, which the fake shell passes only while all that they use exists.
parameters:
  uses: nothing
steps:
  - env:
      CELL: "{{ test_config.cell }}"
      ATTEMPT: "{{ unique }}"
      USES: "{{ uses }}"
    steps:
      - run: first check
      - run: second check
