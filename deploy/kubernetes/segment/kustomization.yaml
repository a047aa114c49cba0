resources: [../service]
nameSuffix: -segment
labels: [{ pairs: { app.kubernetes.io/component: segment }, includeSelectors: true }]
images: [{ name: ostend, newName: ostend-segment }]
