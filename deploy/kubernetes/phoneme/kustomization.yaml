resources: [../service]
nameSuffix: -phoneme
labels: [{ pairs: { app.kubernetes.io/component: phoneme }, includeSelectors: true }]
images: [{ name: ostend, newName: ostend-phoneme }]
