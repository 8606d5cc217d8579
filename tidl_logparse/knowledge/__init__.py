"""TIDL as data: element types, layer types, SoCs, options and known failures. May import `wording` and `errors`."""
