"""TIDL as data: element types, layer types, SoCs, options and known failures. Imports no other package of ours."""
