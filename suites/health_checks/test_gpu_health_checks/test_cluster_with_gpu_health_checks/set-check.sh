#!/bin/bash
# Usage: set-check.sh EXIT_CODE|restore
# Replaces the GPU check with one that only exits. The setting and the home folder are shared by all nodes.
set -eu
setting=/opt/slurm/etc/pcluster/.slurm_plugin/scripts/conf/health_check_manager.conf
checks=$HOME/health-checks

if [[ $1 == restore ]]; then
  if [[ -e $checks/original.conf ]]; then
    sudo cp "$checks/original.conf" "$setting"
  fi
  exit
fi
mkdir -p "$checks"
[[ -e $checks/original.conf ]] || sudo cp "$setting" "$checks/original.conf"
printf '#!/bin/bash\nexit %d\n' "$1" > "$checks/gpu_health_check.sh"
chmod 755 "$checks/gpu_health_check.sh"
sudo sed -i "s|^managed_health_check_dir.*|managed_health_check_dir = $checks|" "$setting"
sudo grep -Fx "managed_health_check_dir = $checks" "$setting"
