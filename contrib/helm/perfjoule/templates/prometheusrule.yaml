{{- if .Values.prometheusRule.files }}
{{- if and (has "kepler" .Values.prometheusRule.files) (has "kepler-0.9" .Values.prometheusRule.files) }}
{{- fail "prometheusRule.files: choose kepler or kepler-0.9. Together they would count GPUs' energy twice" }}
{{- end }}
{{- /* Kepler's names must be copied at least as often as the pods are scraped. */}}
{{- $interval := printf "interval: %ds" (min 10 .Values.interval) }}
{{- $groups := list }}
{{- range uniq .Values.prometheusRule.files }}
{{- $groups = concat $groups (printf "rules/%s.yml" . | $.Files.Get | replace "interval: 10s" $interval | fromYaml).groups }}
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
