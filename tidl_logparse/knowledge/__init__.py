"""Facts about TIDL, as tables that can be extended without reading the engine."""
