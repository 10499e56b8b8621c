[
  (namespace_definition name: (_) @name body: (_))
  (class_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (trait_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (function_definition name: (_) @name)
  (method_declaration name: (_) @name)
] @definition
