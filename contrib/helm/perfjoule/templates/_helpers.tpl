{{- define "perfjoule.selector" -}}
app.kubernetes.io/name: perfjoule
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "perfjoule.labels" -}}
{{ include "perfjoule.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "perfjoule.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "perfjoule.labels" . | nindent 2 }}
{{- end }}

{{/* The plugin's options, as a list of pairs. They become either flags or lines of collectd.conf. */}}
{{- define "perfjoule.options" -}}
- [HostRoot, /host]
- [SysfsRoot, /host/sys]
- [CgroupRoot, /host/sys/fs/cgroup]
- [Ledger, /var/lib/perfjoule/perfjoule.db]
- [StateFile, /var/lib/perfjoule/perfjoule.state]
- [Kubernetes, "true"]
- [Accelerators, {{ .Values.gpus.enabled | quote }}]
{{- range $name, $keys := .Values.groups }}
{{- if not (kindIs "invalid" $keys) }}
- [GroupBy, {{ prepend $keys $name | join "," | quote }}]
{{- end }}
{{- end }}
{{- if .Values.estimate.enabled }}
- [EnergySource, Estimate]
{{- range $key, $watts := dict "IdleWatts" .Values.estimate.idleWatts "BusyWatts" .Values.estimate.busyWatts }}
{{- if not (kindIs "invalid" $watts) }}
- [{{ $key }}, {{ $watts | quote }}]
{{- end }}
{{- end }}
{{- end }}
{{- range $key, $given := .Values.options }}
{{- range $value := ternary $given (list $given) (kindIs "slice" $given) }}
- [{{ $key | quote }}, {{ $value | quote }}]
{{- end }}
{{- end }}
{{- end }}

{{- define "perfjoule.arguments" -}}
- serve
- --interval={{ .Values.interval }}
- --hostname=$(NODE_NAME)
- --listen=[$(POD_IP)]:{{ .Values.port }}
{{- range include "perfjoule.options" . | fromYamlArray }}
- {{ printf "--%s=%s" (first . | replace "CPUs" "Cpus" | kebabcase) (last .) | quote }}
{{- end }}
{{- end }}

{{/* The image's entry point fills in the words between at signs. */}}
{{- define "perfjoule.collectdConf" -}}
Hostname "@NODE_NAME@"
FQDNLookup false
BaseDir "/var/lib/perfjoule"
Interval {{ .Values.interval }}
WriteQueueLimitLow 50000
WriteQueueLimitHigh 100000

LoadPlugin logfile
<Plugin logfile>
  File STDOUT
  LogLevel "info"
  PrintSeverity true
</Plugin>

LoadPlugin perfjoule
<Plugin perfjoule>
  Listen "[@POD_IP@]:{{ .Values.port }}"
  {{- range include "perfjoule.options" . | fromYamlArray }}
  {{ first . }} {{ last . | quote }}
  {{- end }}
</Plugin>

{{ .Values.collectd.writers }}
{{- end }}
