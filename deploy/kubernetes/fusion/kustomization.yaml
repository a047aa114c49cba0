resources: [../service]
components: [../stored]
nameSuffix: -fusion
labels: [{ pairs: { app.kubernetes.io/component: fusion }, includeSelectors: true }]
images: [{ name: ostend, newName: ostend-fusion }]
