{{- $capabilities := concat (list "PERFMON" "BPF" "IPC_LOCK") .Values.extraCapabilities }}
{{- if .Values.gpus.enabled }}
{{- /* The users of AMD's and Intel's GPUs are found in /proc/PID/fdinfo. */}}
{{- $capabilities = concat $capabilities (list "SYS_PTRACE" "DAC_READ_SEARCH") }}
{{- end -}}
# contrib/kubernetes/daemonset.yaml and accelerators.yaml say why the pod needs each of these things.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "perfjoule.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "perfjoule.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "perfjoule.labels" . | nindent 8 }}
      annotations:
        cluster-autoscaler.kubernetes.io/enable-ds-eviction: "true"
        {{- if not .Values.serviceMonitor.enabled }}
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ .Values.port | quote }}
        {{- end }}
        {{- if .Values.collectd.writers }}
        checksum/collectd-conf: {{ include "perfjoule.collectdConf" . | sha256sum | quote }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      terminationGracePeriodSeconds: 120
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- if .Values.gpus.enabled }}
      hostPID: true
      {{- with .Values.gpus.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: nvidia.com/gpu.deploy.client, operator: DoesNotExist}
              - matchExpressions:
                  - {key: nvidia.com/gpu.deploy.client, operator: In, values: ["true"]}
      {{- end }}
      containers:
        - name: perfjoule
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- if not .Values.collectd.writers }}
          args:
            {{- include "perfjoule.arguments" . | nindent 12 }}
          {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- if .Values.gpus.enabled }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          # A restart leaves a gap in the ledger, so it takes three minutes of failures.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            periodSeconds: 30
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seLinuxOptions: {type: spc_t}
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: {{ uniq $capabilities | toJson }}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: cgroup, mountPath: /host/sys/fs/cgroup, readOnly: true}
            - {name: container-logs, mountPath: /host/var/log/containers, readOnly: true}
            - {name: pod-logs, mountPath: /host/var/log/pods, readOnly: true}
            - {name: state, mountPath: /var/lib/perfjoule}
            - {name: run, mountPath: /run/perfjoule}
            {{- if .Values.ledgers.claimName }}
            - {name: ledgers, mountPath: /ledgers}
            {{- end }}
            {{- if .Values.collectd.writers }}
            - {name: config, mountPath: /etc/perfjoule, readOnly: true}
            {{- end }}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: container-logs
          hostPath: {path: /var/log/containers, type: Directory}
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: Directory}
        - name: state
          hostPath: {path: {{ .Values.ledgers.hostPath | quote }}, type: DirectoryOrCreate}
        - name: run
          emptyDir: {}
        {{- with .Values.ledgers.claimName }}
        - name: ledgers
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- if .Values.collectd.writers }}
        - name: config
          secret: {secretName: {{ .Release.Name | quote }}}
        {{- end }}
