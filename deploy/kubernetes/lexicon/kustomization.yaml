resources: [../service]
components: [../stored]
nameSuffix: -lexicon
labels: [{ pairs: { app.kubernetes.io/component: lexicon }, includeSelectors: true }]
images: [{ name: ostend, newName: ostend-lexicon }]
