# For the two services that have a database. Replicas that start together take turns to migrate it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: { name: OSTEND_DATABASE, valueFrom: { secretKeyRef: { name: ostend, key: database } } }
      - { op: replace, path: /spec/template/spec/containers/0/resources/requests/memory, value: 1Gi }
      - { op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 4Gi }
