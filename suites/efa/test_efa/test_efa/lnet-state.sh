#!/bin/bash
# Logs the state of LNet, and judges none of it. `lnetctl ping` is left out, because it adds peers.
set -x
ls /fsx
sudo lctl list_nids
sudo lctl get_param 'osc.*.import'
sudo lnetctl net show -v
sudo lnetctl peer show -v
sudo lnetctl global show
sudo lnetctl route show
sudo lnetctl stats show
exit 0
