# In: calls from the services and from pods labelled ostend/client, and scrapes from `monitoring`.
# Out: the services, DNS and PostgreSQL.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: ostend }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: ostend }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 7350 }]
      from:
        - podSelector: { matchLabels: { app.kubernetes.io/name: ostend } }
        - podSelector: { matchLabels: { ostend/client: "true" } }
    - ports: [{ port: 8350 }]
      from:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } }
  egress:
    - ports: [{ port: 7350 }]
      to:
        - podSelector: { matchLabels: { app.kubernetes.io/name: ostend } }
    - ports: [{ port: 53, protocol: UDP }, { port: 53 }, { port: 5432 }]
