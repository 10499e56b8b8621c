[
  (rule_set (block) @body)
  (media_statement (block) @body)
  (supports_statement (block) @body)
  (scope_statement (block) @body)
  (at_rule (block) @body)
  (keyframes_statement (keyframe_block_list) @body)
] @label

[(import_statement) (charset_statement) (namespace_statement)] @label
(at_rule ";") @label

; References
[(comment) (js_comment) (string_value)] @text
