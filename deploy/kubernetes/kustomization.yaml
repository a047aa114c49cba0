# See docs/deploying.md. It needs a Secret named ostend, and your registry's names below.
resources: [phoneme, segment, shape, lexicon, fusion, network.yaml]
images:
  - { name: ostend-phoneme, newName: registry.example/ostend-phoneme, newTag: 0.4.0 }
  - { name: ostend-segment, newName: registry.example/ostend-segment, newTag: 0.4.0 }
  - { name: ostend-shape, newName: registry.example/ostend-shape, newTag: 0.4.0 }
  - { name: ostend-lexicon, newName: registry.example/ostend-lexicon, newTag: 0.4.0 }
  - { name: ostend-fusion, newName: registry.example/ostend-fusion, newTag: 0.4.0 }
