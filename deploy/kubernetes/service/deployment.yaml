apiVersion: apps/v1
kind: Deployment
metadata: { name: ostend }
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: ostend }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  minReadySeconds: 35 # Callers look a name up at most every 30 s.
  template:
    metadata:
      labels: { app.kubernetes.io/name: ostend }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8350" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set OSTEND_PHONEME_* and the like.
      terminationGracePeriodSeconds: 65
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: ostend
          image: ostend
          ports:
            - { name: grpc, containerPort: 7350 }
            - { name: metrics, containerPort: 8350 }
          env:
            - { name: OSTEND_TOKENS, value: /secrets/tokens.toml }
            - { name: OSTEND_PHONEME, value: "dns:///ostend-phoneme:7350" }
            - { name: OSTEND_SEGMENT, value: "dns:///ostend-segment:7350" }
            - { name: OSTEND_SHAPE, value: "dns:///ostend-shape:7350" }
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          startupProbe: { grpc: { port: 7350 }, periodSeconds: 1, failureThreshold: 300 }
          readinessProbe: { grpc: { port: 7350 }, periodSeconds: 5, timeoutSeconds: 3 }
          livenessProbe: { grpc: { port: 7350 }, periodSeconds: 20, timeoutSeconds: 10 }
          lifecycle:
            preStop: { exec: { command: [sleep, "30"] } } # Until it has left the name's addresses.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: tokens, mountPath: /secrets, readOnly: true }
      volumes:
        - { name: tmp, emptyDir: { sizeLimit: 10Gi } }
        - name: tokens
          secret:
            secretName: ostend
            defaultMode: 0440
            items: [{ key: tokens.toml, path: tokens.toml }]
