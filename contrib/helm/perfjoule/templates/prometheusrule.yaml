{{- if .Values.prometheusRule.files }}
{{- $groups := list }}
{{- range uniq .Values.prometheusRule.files }}
{{- $groups = concat $groups (printf "rules/%s.yml" . | $.Files.Get | fromYaml).groups }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "perfjoule.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
