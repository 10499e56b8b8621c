(block_mapping_pair key: (_) @key) @definition
(flow_pair key: (_) @key) @definition
[(block_sequence) (flow_sequence)] @array
(comment) @comment
