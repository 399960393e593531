description: Three shared folders. They are bind mounts, so NFS, TLS and IAM play no part.
parameters: [VpcId, SubnetId]
defaults:
  VpcCidr: 10.0.0.0/16
  SecondSubnetId: ""
  Marker: ""
  WriterInstanceType: ""
  WriterImageId: ""
folders: [plain, tls, iam]
containers:
  writer:
    if: Marker != ""
    folders: [plain, tls, iam]
    env:
      MARKER: "{{ Marker }}"
    run: for folder in /mnt/*; do echo "$MARKER" > "$folder/$MARKER"; done
outputs:
  PlainFileSystemId: "{{ folders.plain }}"
  TlsFileSystemId: "{{ folders.tls }}"
  IamFileSystemId: "{{ folders.iam }}"
