{{- /* Any further objects, in which $A stands for the value a. */}}
{{ .Values.manifest | default "" | replace "$A" (toString .Values.a) }}
