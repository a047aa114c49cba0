# Headless, so that a caller sees every replica and spreads its calls over them.
apiVersion: v1
kind: Service
metadata: { name: ostend }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: ostend }
  ports:
    - { name: grpc, port: 7350, appProtocol: grpc }
    - { name: metrics, port: 8350 }
