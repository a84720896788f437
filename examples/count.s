; Each work-item starts from its number, and adds `step` once more than its workgroup's number.
; The arguments are a buffer and `step`. waveprobe supplies the descriptor and the metadata.
count:
  s_load_dwordx2 s[6:7], s[0:1], 0
  s_load_dword s5, s[0:1], 8
  v_lshl_add_u32 v1, s2, 6, v0
  v_lshlrev_b32 v1, 2, v1
  s_waitcnt lgkmcnt(0)
again:
  v_add_u32 v0, s5, v0
  s_sub_u32 s2, s2, 1
  s_cbranch_scc0 again
  s_nop 0
  global_store_dword v1, v0, s[6:7]
  s_endpgm
