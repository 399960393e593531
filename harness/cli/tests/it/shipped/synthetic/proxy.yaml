# SYNTHETIC: invented from documentation, and never recorded from AWS.
test: proxy/test_proxy.py::test_proxy
cell: {regions: us-west-2, instances: c5.xlarge, oss: ubuntu2404, schedulers: slurm}
facts:
  port: "8888"
replies:
  - {to: curl, text: "HTTP/1.0 200 Connection established\r\n\r\nHTTP/2 301\r\n\r\nport {{ port }}\n"}
cases:
  - name: healthy
  - name: healthy on Arm
    cell: {instances: m6g.xlarge}
    calls: [t4g.medium]
  - name: the head node is public
    replies: [{to: describe-cluster, json: "{headNode: {publicIpAddress: 192.0.2.7} }"}]
    fails: {step: the head node has no address of its own on the internet, saying: publicIpAddress}
  - name: there is no way out
    replies: [{to: curl, code: 28}]
    fails: {step: the nodes get out through the proxy (head), saying: exited 28}
  - name: compute nodes ignore the setting
    facts: {port: '8888 if node == "head" else 443'}
    fails: {step: the nodes get out through the proxy (compute), saying: port 443}
  - name: the job fails
    facts: {job_state: '"NODE_FAIL"'}
    fails: {step: a job succeeds, saying: NODE_FAIL}
