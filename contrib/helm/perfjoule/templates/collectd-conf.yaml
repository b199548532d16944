{{- if .Values.collectd.writers }}
# A Secret, because a writer's settings may hold a password.
apiVersion: v1
kind: Secret
metadata:
  {{- include "perfjoule.metadata" . | nindent 2 }}
stringData:
  collectd.conf: |
    {{- include "perfjoule.collectdConf" . | nindent 4 }}
{{- end }}
