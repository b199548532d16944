# Turns on the metering of GPUs, in the DaemonSet beside this file:
#   kubectl -n perfjoule patch daemonset perfjoule --patch-file accelerators.yaml
spec:
  template:
    spec:
      # Drivers name their users by the host's process ids.
      hostPID: true
      # Where NVIDIA's container runtime is not the default one:
      # runtimeClassName: nvidia
      # An open NVML blocks a driver's upgrade and a change of MIG mode. NVIDIA's GPU Operator, from
      # 26.7 on, pauses this label for both, and the pod then leaves the node until it is over.
      # Nodes without the label keep their pod. Where every node has it, add the nodeSelector
      # {nvidia.com/gpu.deploy.client: "true"} too: the Operator then waits for the pod to go.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: nvidia.com/gpu.deploy.client, operator: DoesNotExist}
              - matchExpressions:
                  - {key: nvidia.com/gpu.deploy.client, operator: In, values: ["true"]}
      containers:
        - name: collectd
          env:
            - {name: ACCELERATORS, value: "true"}
            # NVIDIA's runtime then brings in its library and all GPUs, and takes none from the scheduler.
            # For MIG, also set NVIDIA_MIG_MONITOR_DEVICES to all, and add SYS_ADMIN below.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          securityContext:
            capabilities:
              # The last two are for AMD's and Intel's GPUs, whose users are found in /proc/PID/fdinfo.
              add: [PERFMON, BPF, IPC_LOCK, SYS_PTRACE, DAC_READ_SEARCH]
