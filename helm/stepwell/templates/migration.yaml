{{- if .Values.migration.enabled }}
{{- $database := include "stepwell.database" . | fromYaml }}
{{- /*
The hook runs before the release's resources exist, so it brings its own Secret, configuration and NetworkPolicy, and
uses the default service account. It cannot run before a database that the release itself creates, or that nobody has
named yet. Nodes also migrate when they start, so it need not.
*/}}
{{- $events := "pre-install,pre-upgrade" }}
{{- $retries := 2 }}
{{- if and $database.isAwaited .Values.database.cloudNativePG.create }}
{{- $events = "post-install,post-upgrade" }}
{{- $retries = 8 }}
{{- else if $database.isAwaited }}
{{- $events = "pre-upgrade" }}
{{- end }}
{{- $hook := dict "helm.sh/hook" $events "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $beforeJob := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- with .Values.database.url }}
{{- $_ := set $database "secret" (printf "%s-migrate" (include "stepwell.fullname" $)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "stepwell.metadata" (list $ "migrate") | nindent 2 }}
  annotations:
    {{- toYaml $beforeJob | nindent 4 }}
data:
  url: {{ b64enc . | quote }}
{{- end }}
{{- $config := printf "%s-migrate-config" (include "stepwell.fullname" .) }}
---
{{ include "stepwell.configObject" . }}
metadata:
  {{- include "stepwell.metadata" (list . "migrate-config") | nindent 2 }}
  annotations:
    {{- toYaml $beforeJob | nindent 4 }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "stepwell.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    {{- toYaml $beforeJob | nindent 4 }}
spec:
  {{- include "stepwell.networkPolicySpec" (list . "migrate" list) | nindent 2 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "stepwell.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    # It lists the roles that lack a table, and the Job is deleted once it succeeds.
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: {{ $retries }}
  activeDeadlineSeconds: {{ .Values.migration.activeDeadlineSeconds | int }}
  template:
    metadata:
      labels:
        {{- include "stepwell.podLabels" (list . "migrate") | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "stepwell.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - {{- include "stepwell.container" . | nindent 10 }}
          args: [migrate]
          env:
            - {name: STEPWELL_CONFIG, value: /etc/stepwell/config/stepwell.toml}
            {{- include "stepwell.databaseVariables" $database | nindent 12 }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          resources: {{ toJson .Values.hookResources }}
          volumeMounts:
            {{- include "stepwell.volumeMounts" . | nindent 12 }}
            - {name: config, mountPath: /etc/stepwell/config, readOnly: true}
      volumes:
        {{- include "stepwell.volumes" . | nindent 8 }}
        {{- if .Values.configInSecret }}
        - {name: config, secret: {secretName: {{ $config }}}}
        {{- else }}
        - {name: config, configMap: {name: {{ $config }}}}
        {{- end }}
{{- end }}
