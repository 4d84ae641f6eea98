import { createHmac, randomUUID } from 'node:crypto';

const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

/**
 * Gives the lab's Argo CD a local account, and returns an API token for it, as `argocd account generate-token` would.
 * argocd-cm must list the account as `accounts.NAME: apiKey`.
 */
export async function createToken(api, account) {
  const secret = 'Secret/argocd/argocd-secret';
  const [id, iat] = [randomUUID(), Math.floor(Date.now() / 1000) - 1];
  const stringData = { [`accounts.${account}.tokens`]: JSON.stringify([{ id, iat }]) };
  const { data } = await api.patch(secret, { stringData });
  const claims = { iss: 'argocd', sub: `${account}:apiKey`, jti: id, iat, nbf: iat };
  const signed = `${encode({ alg: 'HS256', typ: 'JWT' })}.${encode(claims)}`;
  const key = Buffer.from(data['server.secretkey'], 'base64');
  return `${signed}.${createHmac('sha256', key).update(signed).digest('base64url')}`;
}
