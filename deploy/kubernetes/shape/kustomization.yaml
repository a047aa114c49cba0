resources: [../service]
nameSuffix: -shape
labels: [{ pairs: { app.kubernetes.io/component: shape }, includeSelectors: true }]
images: [{ name: ostend, newName: ostend-shape }]
