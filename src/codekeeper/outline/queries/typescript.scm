[
  (abstract_class_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (type_alias_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (internal_module name: (_) @name)
  (module name: (_) @key)
  (function_signature name: (_) @name)
] @definition

[
  (method_signature name: (_) @name)
  (abstract_method_signature name: (_) @name)
  (public_field_definition name: (_) @name value: [(arrow_function) (function_expression)])
] @definition @semicolon

(ambient_declaration (_ (variable_declarator name: (identifier) @name) @definition))

(ambient_declaration (declaration) @wrapped) @wrapper
(class_body (decorator) @attribute)
(comment) @comment

; References
(template_literal_type) @text
(template_type) @code
