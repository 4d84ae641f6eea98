import { z } from 'zod';

/** What a run has learnt about how operators answer its writes. */
export const reactionsSchema = z.object({});
