description: Requires that every file system is mounted as configured.
steps:
  - name: the {{ role }} nodes have every mount
    for_each: '["head", "compute"] if slurm else ["head"]'
    as: role
    node: "{{ role }}"
    steps:
      # After a reboot, a mount with IAM can arrive minutes after SSH does.
      - name: "{{ fs.dir }} is mounted"
        for_each: file_systems
        as: fs
        env: {DIR: "{{ fs.dir }}"}
        run: findmnt --mountpoint "$DIR"
        eventually: {within: 5m, every: 2s}
  - name: EFS's mount helper mounted them as configured
    if: target_has.real_images
    steps:
      - name: the mount of {{ fs.dir }}
        for_each: file_systems
        as: fs
        env: {DIR: "{{ fs.dir }}"}
        steps:
          # Since efs-utils 2, every mount goes through a local proxy, whose configuration is named after the folder.
          - name: "{{ fs.dir }} goes through the TLS tunnel"
            if: '"tls" in fs.options'
            run: pgrep --list-full --full "stunnel-config[.]fs-[0-9a-f]+[.]${DIR#/}[.][0-9]+"
            expect: stdout is matching("efs-proxy .* --tls|/stunnel5? ")
          - name: the mount helper logged {{ fs.dir }}
            run: sudo cat /var/log/amazon/efs/mount.log
            expect: stdout is matching("Successfully mounted.* " ~ fs.dir ~ "$")
            eventually: {within: 1m}
          - name: fstab has the options of {{ fs.dir }}
            run: cat /etc/fstab
            capture:
              options: (["_netdev", "noresvport"] + fs.options) | join(",")
            expect: (" " ~ fs.dir ~ " efs " ~ options ~ " 0 0") in stdout
