# One collectd with perfjoule on each node, for Prometheus to scrape on port 9103.
apiVersion: v1
kind: Namespace
metadata:
  name: perfjoule
  labels:
    # The stricter levels allow neither hostPath volumes nor these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: perfjoule
  namespace: perfjoule
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perfjoule
rules:
  # RBAC cannot narrow this to one node's pods. Without a namespace_label key, pods are enough.
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: perfjoule
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: perfjoule
subjects:
  - kind: ServiceAccount
    name: perfjoule
    namespace: perfjoule
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perfjoule
  namespace: perfjoule
  labels:
    app.kubernetes.io/name: perfjoule
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: perfjoule
  template:
    metadata:
      labels:
        app.kubernetes.io/name: perfjoule
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9103"
        # So that the autoscaler stops the pod in good order before it removes the node.
        cluster-autoscaler.kubernetes.io/enable-ds-eviction: "true"
    spec:
      serviceAccountName: perfjoule
      terminationGracePeriodSeconds: 120
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: collectd
          # Build it from the Dockerfile beside this file, and name your registry here.
          image: perfjoule:2.0.0
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: metrics
              containerPort: 9103
          readinessProbe:
            tcpSocket:
              port: metrics
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
          securityContext:
            # Root owns the energy files and the kubelet's directories.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # SELinux gives container_t no perf_event. Nodes without SELinux ignore this.
            seLinuxOptions: {type: spc_t}
            # CRI-O's default profile forbade perf_event_open until October 2025.
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              # A pod cannot raise its limit on locked memory, hence IPC_LOCK.
              # Where kernel.perf_event_paranoid is above 2, add SYS_ADMIN to get events too.
              add: [PERFMON, BPF, IPC_LOCK]
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: cgroup, mountPath: /host/sys/fs/cgroup, readOnly: true}
            # Names come from the entries of these two, so the runtime's socket and state stay out.
            - {name: container-logs, mountPath: /host/var/log/containers, readOnly: true}
            - {name: pod-logs, mountPath: /host/var/log/pods, readOnly: true}
            - {name: state, mountPath: /var/lib/perfjoule}
            - {name: run, mountPath: /run/perfjoule}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: container-logs
          hostPath: {path: /var/log/containers, type: Directory}
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: Directory}
        # The ledger and the calibration outlive the pod.
        - name: state
          hostPath: {path: /var/lib/perfjoule, type: DirectoryOrCreate}
        - name: run
          emptyDir: {}
