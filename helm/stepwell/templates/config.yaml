{{ include "stepwell.configObject" . }}
metadata:
  {{- include "stepwell.metadata" (list . "config") | nindent 2 }}
