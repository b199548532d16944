{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "perfjoule.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "perfjoule.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.port }}, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "perfjoule.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "perfjoule.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.interval }}s
      # `namespace`, `pod` and `container` are the workload's, and never perfjoule's own.
      honorLabels: true
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {action: labeldrop, regex: namespace|pod|container}
{{- end }}
