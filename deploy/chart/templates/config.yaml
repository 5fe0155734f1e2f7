{{- /* The checks that values.schema.json cannot express. */}}
{{- $names := list }}
{{- range .Values.rules }}
{{- if has .name $names }}{{ fail (printf "two rules are named %q" .name) }}{{ end }}
{{- $names = append $names .name }}
{{- if not (hasKey $.Values.settings .settings) }}
{{- fail (printf "rule %q: settings has no entry %q" .name .settings) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
data:
  config.json: |
    {{- toPrettyJson .Values.rules | nindent 4 }}
  {{- range $name, $settings := .Values.settings }}
  {{- if eq $name "config.json" }}{{ fail "a settings file cannot be named config.json" }}{{ end }}
  {{ $name }}: |
    {{- toPrettyJson $settings | nindent 4 }}
  {{- end }}
